from netgame import Game, Record, World, axis, f32


class Steer(Record):
    dx: axis
    dy: axis


class Spot(Record):
    x: f32
    y: f32


class Walk(Game[Steer, Spot]):
    def step(self, spot: Spot, steer: Steer, world: World) -> Spot:
        return Spot(spot.x + 8 * steer.dx, spot.y + 8 * steer.dy)
