"""Writing files for other programs. Nothing here knows of the database.

`formats` holds the layouts of an export, `tables` the file types that they share with `sql`, and
`queue` the files that are sent to experts. `destination` moves a finished folder into place.
"""
