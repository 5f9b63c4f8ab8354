"""The client's end of an eX0 connection: health, scores, weapons, and projectiles to draw."""

from collections import deque
from weakref import WeakKeyDictionary

from netgame.client.factory import GameClientFactory
from netgame.client.protocol import GameClientProtocol
from netgame.ex0.level import Level
from netgame.ex0.messages import Holding, Loadout, Order, PlayerWasHit, Score, WeaponAction, WeaponCommand
from netgame.ex0.movement import Move, Pose
from netgame.ex0.projectiles import STEP_SECONDS, Projectile
from netgame.ex0.soldier import FULL_HEALTH, Action, Arsenal, Soldier
from netgame.game import events
from netgame.game.player import Player
from netgame.wire.record import Malformed

MAX_PROJECTILES = 512

_AboutPlayer = PlayerWasHit | Score | Holding | WeaponAction


class Ex0ClientProtocol(GameClientProtocol[Move, Pose, Level]):
    """Subclass it to write a bot. The client's factory owns one for each connection."""

    def __init__(self, factory: GameClientFactory) -> None:
        super().__init__(factory)
        self._soldiers: WeakKeyDictionary[Player, Soldier] = WeakKeyDictionary()
        #: Shots as they leave the barrel, for a window to take and fly. Only the server decides hits.
        self.shots: deque[Projectile] = deque(maxlen=MAX_PROJECTILES)

    def soldier(self, player: Player | None = None) -> Soldier:
        """What is known of a player, by default this one. Of others' weapons, only which is held."""
        player = player or self.me
        if player not in self._soldiers:
            self._soldiers[player] = Soldier()
        return self._soldiers[player]

    def fire(self, facing: float) -> bool:
        """Shoot if the weapon is ready, and say whether it was. Call it all the while a trigger is held."""
        time = self._order(Action.FIRE, facing=facing)
        if time is not None and (avatar := self.avatar):
            self.shots.append(Projectile.fired(self.soldier().arsenal.held, avatar.state, facing, self.time))
        return time is not None

    def reload(self) -> bool:
        return self._order(Action.RELOAD) is not None

    def changeWeapon(self, index: int) -> bool:
        return self._order(Action.CHANGE, index=index) is not None

    def eventReceived(self, event: object) -> object:
        if isinstance(event, events.TeamChanged):
            soldier = self.soldier(event.player)
            soldier.health, soldier.arsenal, event.player.mobile = FULL_HEALTH, Arsenal(), True
        elif isinstance(event, Loadout):
            self.soldier().arsenal = event.arsenal
        elif isinstance(event, _AboutPlayer) and event.player in self.world.players:
            try:
                self._follow(self.world.players[event.player], event)
            except Malformed:  # A bad Weapon Action is the server's fault, and no error in the game.
                self.factory.traffic.dropped["malformed"] += 1
                return None
        return super().eventReceived(event)

    def _follow(self, player: Player, event: _AboutPlayer) -> None:
        soldier = self.soldier(player)
        if isinstance(event, Score):
            soldier.kills, soldier.deaths = event.kills, event.deaths
        elif isinstance(event, Holding):
            soldier.arsenal.held = event.weapon
        elif isinstance(event, PlayerWasHit):
            soldier.health = max(0.0, soldier.health + event.healthChange)
            player.mobile = soldier.alive
        elif (order := Order.read(event)).action is Action.CHANGE:
            soldier.arsenal.held = order.weapon
        elif order.action is Action.FIRE and (pose := self.stateAt(player, order.time)):
            shownAt = order.time + self.delay
            self.shots.append(Projectile.fired(soldier.arsenal.held, pose, order.facing, shownAt))

    def _order(self, action: Action, facing: float = 0.0, index: int = 0) -> float | None:
        soldier = self.soldier()
        if not (self.status and self.me.state is not None and soldier.alive) or self.loading:
            return None
        now = self.time + self.lead
        # A held trigger fires at the weapon's own rate, whatever the frame rate.
        start = soldier.arsenal.ready if 0 < now - soldier.arsenal.ready < STEP_SECONDS else now
        if (time := soldier.arsenal.apply(action, start, index)) is not None:
            self.send(WeaponCommand(action, time, Order(action, time, facing, index).detail))
        return time
