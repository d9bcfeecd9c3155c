# This cell of the table is SSFormer-S.
_base_ = "../ssformer-s_200e_pranet-352.py"
