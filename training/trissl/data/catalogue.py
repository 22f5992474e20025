"""Which file plays which part in a run. Building this checks every data folder."""

from scribblematte.errors import InputError
from trissl.config import Config
from trissl.data import folders


class Catalogue:
    def __init__(self, config: Config) -> None:
        data = config.data
        photos = [e for f in data.photos for e in folders.entries(f, folders.PHOTOS)]
        fronts = [e for f in data.foregrounds for e in folders.entries(f, folders.FOREGROUNDS)]
        self.backgrounds = [file for f in data.backgrounds for file in folders.pictures(f)]
        self.validation, photos = folders.split(photos, data.validation_share)
        for folder in data.validation:
            self.validation += folders.entries(folder, folders.PHOTOS)
        self.photos, withheld_photos = folders.split(photos, data.labelled_share)
        self.foregrounds, withheld_fronts = folders.split(fronts, data.labelled_share)
        self.unlabelled = withheld_photos + withheld_fronts
        layouts = folders.UNLABELLED + folders.FOREGROUNDS + folders.PHOTOS
        for folder in data.unlabelled:
            self.unlabelled += folders.entries(folder, layouts, partly_mapped=True)

        shares = {
            "photos": data.mix.photos * bool(self.photos),
            "recomposited": data.mix.recomposited * bool(self.photos),
            "foregrounds": data.mix.foregrounds * bool(self.foregrounds),
            "generated": data.mix.generated,
        }
        self.shares = {key: share / sum(shares.values()) for key, share in shares.items() if share}
        if not self.shares:
            raise InputError("nothing to train on: set data.photos or data.foregrounds")
        bare = any(entry.bare for entry in self.unlabelled)
        if (bare or set(self.shares) != {"photos"}) and not self.backgrounds:
            raise InputError("data.backgrounds is empty, but compositing needs backgrounds")
        if config.weak.enabled and not self.unlabelled:
            raise InputError("weak.enabled needs data.unlabelled, or a data.labelled_share under 1")
