"""What surrounds a home, from a map, timetables and the user's own layers. `space.build` prepares a city."""

from multimodal_avm.space.city import City, load_city

__all__ = ["City", "load_city"]
