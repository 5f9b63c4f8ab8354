from twisted.application.service import ServiceMaker

zeus = ServiceMaker("zeus", "netgame.tap.zeus", "Moves players and their data between servers.", "zeus")
ex0server = ServiceMaker("ex0server", "netgame.tap.server", "A game server, alone or a shard.", "ex0server")
ex0proxy = ServiceMaker("ex0proxy", "netgame.tap.proxy", "Switches players between shards.", "ex0proxy")
ex0client = ServiceMaker("ex0client", "netgame.tap.client", "A headless player.", "ex0client")
