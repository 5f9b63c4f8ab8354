game: dungeon:Dungeon
zeus:
  address: 127.0.0.1:25040
  store: zeus.db
worlds:
  hall: {level: hall.txt}
spawn: {world: hall, x: 2.5, y: 2.5}
shards:
  alice: {address: "127.0.0.1:25101", region: {world: hall}}
  bob: {address: "127.0.0.1:25102", rooms: 100}
proxies:
  gate: {address: "127.0.0.1:25045"}
