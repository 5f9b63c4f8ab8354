# Two copies of one eX0 arena.
zeus:
  address: 127.0.0.1:25040
  store: zeus.db
worlds:
  overworld: {level: arena}
spawn: {world: overworld, x: -100, y: 0}
shards:
  alice: {address: "127.0.0.1:25101", region: {world: overworld}}
  bob: {address: "127.0.0.1:25102", region: {world: overworld}}
proxies:
  gate: {address: "127.0.0.1:25045"}
