game: dungeon:Dungeon
zeus:
  address: 127.0.0.1:25040
  store: zeus.db
worlds:
  hall: {level: hall.txt}
  crypt: {level: crypt.txt}
spawn: {world: hall, x: 2.5, y: 2.5}
shards:
  alice: {address: "127.0.0.1:25101", region: {world: hall}}
  bob: {address: "127.0.0.1:25102", region: {world: crypt}}
# The entrances are the tiles that the levels mark with O.
portals:
  - from: {world: hall, x: [17, 18], y: [8, 9]}
    to: {world: crypt, x: 3.5, y: 2.5}
  - from: {world: crypt, x: [1, 2], y: [1, 2]}
    to: {world: hall, x: 15.5, y: 8.5}
proxies:
  gate: {address: "127.0.0.1:25045"}
