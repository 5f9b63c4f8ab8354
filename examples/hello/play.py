import sys

import pygame
from walk import Steer, Walk

from netgame import Client

screen, clock = pygame.display.set_mode((640, 480)), pygame.time.Clock()
with Client(Walk, sys.argv[1] if sys.argv[1:] else "127.0.0.1") as client:
    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        for event in client.poll():
            print(event)
        keys = pygame.key.get_pressed()
        dx, dy = keys[pygame.K_RIGHT] - keys[pygame.K_LEFT], keys[pygame.K_DOWN] - keys[pygame.K_UP]
        client.setInput(Steer(dx, dy))
        screen.fill("black")
        for player in client.players:
            center = 320 + player.state.x, 240 + player.state.y
            pygame.draw.circle(screen, "gold" if player.isMe else "skyblue", center, 12)
        pygame.display.flip()
        clock.tick(60)
