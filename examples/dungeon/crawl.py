"""The dungeon's window: python crawl.py [NAME [SERVER [PARTY]]], where PARTY is a friend's code."""

import sys

import pygame
from dungeon import (
    FULL_HEALTH,
    SIGHT,
    Action,
    Bag,
    Controls,
    Door,
    Drop,
    Dungeon,
    Give,
    Item,
    Loot,
    Monster,
    Offer,
    Stash,
    Victory,
    nearest,
)

from netgame import Client, events

TILE = 40
COLORS = {
    "#": "gray35",
    "O": "purple",
    "A": "khaki",
    "C": "peru",
    "sword": "white",
    "potion": "hotpink",
    "gem": "cyan",
}
ACTIONS = {
    pygame.K_e: Action.USE,
    pygame.K_SPACE: Action.STRIKE,
    pygame.K_f: Action.SHOVE,
    pygame.K_q: Action.DRINK,
}
HELP = "E use   Space strike   F shove   Q drink   G, W choose   D drop   T offer   Y accept"
MORE_HELP = "C put into the chest   X take from it   M mail to a name"


def square(color: str, x: float, y: float, size: float = 1.0) -> None:
    screen.fill(color, ((x - size / 2) * TILE, (y - size / 2) * TILE, size * TILE, size * TILE))


def write(text: str, x: float, y: float) -> None:
    screen.blit(font.render(text, True, "white"), (x * TILE, y * TILE))


def draw(*lines: str) -> None:
    screen.fill("black")
    for y, row in enumerate(client.world.level or ()):
        for x, tile in enumerate(row):
            square(COLORS.get(tile, "gray10"), x + 0.5, y + 0.5)
    for thing in client.things:
        match thing:
            case Door(x, y, isOpen):
                square("sienna", x, y, 0.2 if isOpen else 1.0)
            case Loot(x, y, item):
                square(COLORS[item], x, y, 0.3)
            case Monster(x, y, health):
                square("red", x, y, 0.3 + health / 10)
    for player in client.players:
        hero = player.state
        square("gold" if player.isMe else "skyblue", hero.x, hero.y, 0.6)
        write(f"{player.name} {hero.health}/{FULL_HEALTH}", hero.x - 0.8, hero.y - 0.8)
    for index, line in enumerate(lines):
        write(line, 0.2, 10.2 + 0.6 * index)
    pygame.display.flip()


pygame.init()
screen = pygame.display.set_mode((20 * TILE, 14 * TILE))
font, clock = pygame.font.Font(None, 22), pygame.time.Clock()
name = sys.argv[1] if sys.argv[1:] else "Hero"
bag, give, want, offer, news = [], list(Item), list(Item), None, "Bring three gems to the altar."
#: What is shown while the client is not in the game.
trouble = "Connecting"
#: The name that is being typed, for a gift.
addressee: str | None = None
with Client(Dungeon, sys.argv[2] if sys.argv[2:] else "127.0.0.1", name, profile=name) as client:
    if sys.argv[3:]:
        client.joinParty(sys.argv[3])
    else:
        client.createParty()
    while not pygame.event.peek(pygame.QUIT):
        for event in client.poll():
            match event:
                case Bag(items):
                    bag = items
                case Offer():
                    offer, news = event, f"You are offered a {event.want} for a {event.give}."
                case Victory(winner):
                    news = f"{winner} has lit the altar!"
                case events.PartyChanged(None):  # The servers have restarted.
                    client.createParty()
                case events.PartyChanged(code, members):
                    pygame.display.set_caption(f"Party {code}: {', '.join(each.name for each in members)}")
                case events.Disconnected(text):
                    offer, trouble = None, text
                case events.ChatLine(_, text) | events.RoomRefused(_, text) | events.RoomLeft(_, text):
                    news = text
        for event in [it for it in pygame.event.get(exclude=pygame.QUIT) if it.type == pygame.KEYDOWN]:
            if (key := event.key) == pygame.K_RETURN and addressee is not None:
                client.send(Give(addressee, give[0]))
                addressee = None
            elif addressee is not None:
                addressee = addressee[:-1] if key == pygame.K_BACKSPACE else addressee + event.unicode
            elif key == pygame.K_m:
                addressee = ""
            elif key in (pygame.K_c, pygame.K_x):
                client.send(Stash(give[0], True) if key == pygame.K_c else Stash(want[0], False))
            elif key in (pygame.K_g, pygame.K_w):
                choices = give if key == pygame.K_g else want
                choices.append(choices.pop(0))
            elif key == pygame.K_d:
                client.send(Drop(give[0]))
            elif key == pygame.K_t and client.me.state:
                others = [each for each in client.world.playing if each is not client.me]
                if partner := nearest(client.me.state, others, SIGHT):
                    client.send(Offer(partner.id, give[0], want[0]))
            elif key == pygame.K_y and offer:
                client.send(offer)
                offer, news = None, ""
        keys = pygame.key.get_pressed()
        dx, dy = keys[pygame.K_RIGHT] - keys[pygame.K_LEFT], keys[pygame.K_DOWN] - keys[pygame.K_UP]
        action = next((ACTIONS[key] for key in ACTIONS if keys[key] and addressee is None), Action.NONE)
        client.setInput(Controls(dx, dy, action))
        headline = news if addressee is None else f"Mail a {give[0]} to: {addressee}_"
        headline = headline if client.inGame else trouble
        draw(headline, f"Bag: {', '.join(bag)}", f"Give: {give[0]}   Want: {want[0]}", HELP, MORE_HELP)
        clock.tick(60)
