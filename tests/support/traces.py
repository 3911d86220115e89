"""Looking for a text everywhere in a store, as someone who had its files could."""

import duckdb
import psycopg

from tests.support.stores import rows, view


def traces(store, text):
    """The files and tables that hold it. DuckDB compresses strings, so tables are read too."""
    wanted, found = text.lower(), []
    for file in own_files(store):
        if wanted in file.name.lower() or wanted.encode() in file.read_bytes().lower():
            found.append(str(file.relative_to(store.folder)))
    return found + [name for name, held in tables(store) if wanted in repr(held).lower()]


def own_files(store):
    every = (file for file in store.folder.rglob("*") if file.is_file())
    return [file for file in every if file.relative_to(store.folder).parts[0] != "inbox"]


def tables(store):
    """The name and rows of each, in every database file, or in the schema and its backups."""
    listing = """SELECT table_schema || '."' || table_name || '"' FROM information_schema.tables
        WHERE table_type = 'BASE TABLE'
        AND regexp_replace(table_schema, '_format_.*', '') = current_schema()"""
    places = [file for file in own_files(store) if file.suffix == ".duckdb"]
    for place in places or [store._workspace.url]:
        with duckdb.connect(place, read_only=True) if places else psycopg.connect(place) as opened:
            names = [name for (name,) in opened.execute(listing).fetchall()]
            assert len(names) > 30
            for name in names:
                yield f"{place}: {name}", opened.execute(f"SELECT * FROM {name}").fetchall()


def size(store):
    """Bytes, of the files and of the tables on a server."""
    on_server = """SELECT CAST(sum(pg_total_relation_size(oid)) AS bigint) FROM pg_class
        WHERE relnamespace = to_regnamespace(current_schema()) AND relkind = 'r'"""
    total = sum(file.stat().st_size for file in own_files(store))
    return total + (rows(store, on_server)[0][0] if store._workspace.url else 0)


def views_of(store, task):
    """Every view's rows of one task, without the column that names it."""
    listing = """SELECT table_name FROM information_schema.columns
        WHERE column_name = 'task' AND left(table_name, 1) <> '_'
        AND table_schema = current_schema()"""
    return {
        name: view(store, f"{name} WHERE task = '{task}'", ["task"]).to_csv()
        for (name,) in rows(store, listing)
    }
