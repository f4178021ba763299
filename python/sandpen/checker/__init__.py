"""`sandpen check`: reviews a CrewAI project from its files, none of which is run or imported.

`interpreter` follows the Python over stand-in `values`, and `json_project` makes the same values
from JSON. `describe` turns them into the model that `sandpen.policy` reviews.
"""
