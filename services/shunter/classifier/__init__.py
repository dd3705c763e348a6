"""Says which intent a text is, and how likely that is to be right.

`encoder.load_encoder` gives the sentence encoder and `model.Classifier` learns from a catalog's
examples. Nothing is imported here, so that commands which never classify start quickly.
"""
