"""The parts of build_hierarchydata_deep.py."""
