# The settings of AlphaEdit in EasyEdit.
layers: [13, 14, 15, 16, 17]
