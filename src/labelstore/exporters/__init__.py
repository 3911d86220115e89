"""Writing files for other programs. Nothing here knows of the database.

`formats` has a module for each layout of an export, `tables` the file types that they share with
`sql`, and `destination` puts a finished folder in its place.
"""
