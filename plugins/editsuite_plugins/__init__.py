"""The built-in plugins. They register and import as a third party's would."""
