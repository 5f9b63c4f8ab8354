"""eX0's levels, and the plugin for endpoints such as `tls:`, which Twisted looks for among files."""

from importlib.resources import files

from twisted import plugins
from twisted.plugins import twisted_core

datas = [
    (str(files("netgame.ex0") / "levels"), "netgame/ex0/levels"),
    (plugins.__file__, "twisted/plugins"),
    (twisted_core.__file__, "twisted/plugins"),
]
hiddenimports = [twisted_core.__name__]
