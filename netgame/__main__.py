from netgame.cli import main

main(prog_name="netgame")
