from netgame import Ex0ClientFactory, Ex0ClientProtocol, Ex0ServerFactory, Ex0ServerProtocol


def test_ex0s_factories_play_each_other_with_ex0s_protocols(network):
    process = network.process("host")
    server, client = Ex0ServerFactory(process, level="cellar"), Ex0ClientFactory(process, "Ada")
    server.start()
    client.connect(server)
    client.connection.joinTeam(1)
    network.runUntil(lambda: client.connection.me.state)

    [player] = server.world.playing
    assert (player.name, player.team) == ("Ada", 1)
    assert isinstance(player.connection, Ex0ServerProtocol)
    assert isinstance(client.connection, Ex0ClientProtocol)
    client.stop()
