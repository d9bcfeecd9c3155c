_base_ = "./pld-cat_pvt-s_200e_pranet-352.py"

model = dict(decode_head=dict(fusion="add"))
