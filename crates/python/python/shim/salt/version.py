"""The release of Salt that Brine stands in for."""

from brine_host.shared import grains

__version__ = str(grains.get("saltversion", "3008.4"))
__version_info__ = tuple(grains.get("saltversioninfo", (3008, 4)))
