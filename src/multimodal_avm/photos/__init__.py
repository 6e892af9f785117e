"""What an ad's photos show: rooms, renovation, windows, lighting and damage, from the one photo pass."""

from multimodal_avm.photos.heads import PhotoHeads
from multimodal_avm.photos.learning import learn_photos
from multimodal_avm.photos.reading import PhotoResults, read_photos, start_photos

__all__ = ["PhotoHeads", "PhotoResults", "learn_photos", "read_photos", "start_photos"]
