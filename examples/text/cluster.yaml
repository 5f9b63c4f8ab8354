# A room is a whole x: 0 and 1 are Alice's, 2 and 3 are Bob's.
zeus:
  address: 127.0.0.1:25040
  store: zeus.db
worlds:
  manor: {}
spawn: {world: manor, x: 0}
shards:
  alice: {address: "127.0.0.1:25101", region: {world: manor, x: [0, 2]}}
  bob: {address: "127.0.0.1:25102", region: {world: manor, x: [2, 4]}}
proxies:
  gate: {address: "127.0.0.1:25045"}
