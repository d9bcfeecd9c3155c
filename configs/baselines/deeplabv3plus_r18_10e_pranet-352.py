_base_ = "./pld_r18_10e_pranet-352.py"

model = dict(
    decode_head=dict(
        type="DepthwiseSeparableASPPHead",
        in_channels=512,
        in_index=3,
        channels=128,
        # The encoder keeps its stride of 32, so the usual rates for stride 16 are halved.
        dilations=(1, 3, 6, 9),
        c1_in_channels=64,
        c1_channels=12,
    )
)
