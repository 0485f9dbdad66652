"""The inputs. Each has a CSV of feedback and a SQLite store, which are made when first needed and then kept."""

import shutil
import sqlite3
from contextlib import closing
from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse as sp
from generate import RATINGS, generate
from processes import tastegraph
from shop import generate_shop

KINDS = ("users", "items", "ratings", "tags")


class Bench:
    def __init__(self, options):
        self.options, self.work = options, options.work.resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        self.movielens = MovieLens("MovieLens 1M", self.work / "ml-1m", options.movielens)
        self.small = MovieLens(
            "MovieLens latest-small", self.work / "small", options.movielens.with_name("ml-latest-small")
        )
        scale, sized = options.scale, self.work / f"scale-{options.scale:g}"
        self.shop = Shop("shop", sized / "shop", scale)
        self.large = Generated("large", sized / "large", round(RATINGS * scale))
        self.tenth = Generated("a tenth", sized / "tenth", round(RATINGS * scale / 10))
        self.tiny = Generated("tiny", self.work / "tiny", RATINGS // 500)

    def scratch(self):
        """An empty folder, until the next call."""
        folder = self.work / "scratch"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return folder


class Input:
    kind = "ratings"

    def __init__(self, name, folder, source):
        self.name, self.folder, self.source = name, folder, source
        self.store, self.cache = folder / "store.db", folder / "store.db-cache"

    @cached_property
    def csv(self):
        if not (path := self.folder / f"{self.kind}.csv").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.write_files()
        return path

    @cached_property
    def url(self):
        """Of the store, with everything imported."""
        url = f"sqlite:///{self.store}"
        if not (imported := self.csv.with_name("imported")).exists():
            self.load(url)
            imported.touch()
        return url

    @cached_property
    def trained_url(self):
        if self.model_bytes() is None:
            tastegraph(self.url, "train")
        return self.url

    def model_bytes(self):
        return _ask(self.url, "SELECT max(size) FROM models JOIN state ON id = active_model_id")

    @staticmethod
    def revision(url):
        return _ask(url, "SELECT revision FROM state")

    def afresh(self):
        """With a store that has no model."""
        if self.model_bytes() is not None:
            for file in self.folder.glob("store.db*"):
                shutil.rmtree(file) if file.is_dir() else file.unlink()
            self.load(self.url)
        return self

    def copy_into(self, folder):
        """The URL of a trained store that can be written to freely."""
        _ask(self.trained_url, "VACUUM INTO ?", str(copy := folder / "copy.db"))
        return f"sqlite:///{copy}"

    @cached_property
    def feedback(self):
        return pl.read_csv(self.csv, schema_overrides={"user_id": pl.Int32, "item_id": pl.Int32})

    @cached_property
    def liked(self):
        """Users x items, indexed by id, with a 1 for each row of feedback."""
        cells = self.feedback["user_id"].to_numpy(), self.feedback["item_id"].to_numpy()
        return sp.csr_matrix((np.ones(self.feedback.height, np.float32), cells))

    def draw(self, column, count):
        """Ids at random, each as likely as any other."""
        return np.random.default_rng(0).choice(self.feedback[column].unique().sort().to_numpy(), count).tolist()


class MovieLens(Input):
    filter = "genres:Comedy"

    def write_files(self):
        if (path := self.source / "ratings.csv").exists():
            fields = pl.read_csv(path)
        else:
            fields = pl.read_csv(path.with_suffix(".dat"), separator=":", has_header=False)[:, ::2]
        fields.columns = ["user_id", "item_id", "rating", "timestamp"]
        fields.write_csv(self.folder / "ratings.csv")

    def load(self, url):
        tastegraph(url, "import", "movielens", self.source)


class Generated(Input):
    filter = "genres:genre-4"

    def write_files(self):
        generate(self.folder, self.source)

    def load(self, url):
        for kind in KINDS:
            tastegraph(url, "import", kind, self.folder / f"{kind}.csv")


class Shop(Input):
    kind, filter = "events", "category:category-4"

    def write_files(self):
        generate_shop(self.folder, self.source)

    def load(self, url):
        tastegraph(url, "import", "items", self.folder / "items.csv", "--kind", "stock=filter")
        for kind in ("users", "events"):
            tastegraph(url, "import", kind, self.folder / f"{kind}.csv")

    def draw(self, column, count):
        """Ids as often as they occur in events. Drawn evenly, nine users in ten would be guests."""
        return self.feedback[column].sample(count, with_replacement=True, seed=0).to_list()


def _ask(url, query, *arguments):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as store:
        return next(store.execute(query, arguments), [None])[0]
