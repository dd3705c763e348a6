"""This package scores routing on labelled cases, and proposes changes that would improve it.

It is the code behind `shunter eval` (`scoring.py`), `shunter tune` (`tuning.py`), `shunter label`
(`labelling.py`) and `shunter learn` (`misroutes.py` and the `*_proposals.py` modules).
"""
