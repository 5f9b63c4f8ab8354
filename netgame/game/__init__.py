"""What a game's rules touch: Game, World, Player, Thing and the events."""
