"""Which file plays which part in a run. Building this checks every data folder."""

from scribblematte.errors import InputError
from trissl.config import Config
from trissl.data import folders


class Catalogue:
    def __init__(self, config: Config) -> None:
        data = config.data
        photos = [e for f in data.photos for e in folders.entries(f, folders.PHOTOS)]
        fronts = [e for f in data.foregrounds for e in folders.entries(f, folders.FOREGROUNDS)]
        self.validation, photos = folders.split(photos, data.validation_share)
        for folder in data.validation:
            self.validation += folders.entries(folder, folders.PHOTOS)
        held_out = {entry.picture.resolve() for entry in self.validation}
        pictures = (file for folder in data.backgrounds for file in folders.pictures(folder))
        self.backgrounds = [file for file in pictures if file.resolve() not in held_out]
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
        if "generated" in self.shares and not any(data.kinds.model_dump().values()):
            raise InputError("data.kinds gives no kind of subject a chance")
        bare = any(entry.bare for entry in self.unlabelled)
        if (bare or set(self.shares) != {"photos"}) and not self.backgrounds:
            raise InputError("data.backgrounds is empty, but compositing needs backgrounds")
        if config.weak.enabled and not self.unlabelled:
            raise InputError("weak.enabled needs data.unlabelled, or a data.labelled_share under 1")
