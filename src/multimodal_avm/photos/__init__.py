"""What an ad's photos show: rooms, renovation, windows, lighting and damage, from the one photo pass."""

from multimodal_avm.photos.album import Album, read_photos, start_photos
from multimodal_avm.photos.heads import PhotoHeads
from multimodal_avm.photos.learning import learn_photos

__all__ = ["Album", "PhotoHeads", "learn_photos", "read_photos", "start_photos"]
