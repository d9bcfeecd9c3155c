custom_imports = dict(imports=["mmseg_polyp.plugin"])
default_scope = "mmseg"
randomness = dict(seed=0)
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
visualizer = dict(
    type="SegLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], name="visualizer"
)
log_processor = dict(by_epoch=True)
# mmseg's SegTTAModel is wrong for a head with one logit.
tta_model = dict(type="PolypTTAModel")

# A child config merges into default_hooks, whereas it would replace all of custom_hooks.
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    # mmengine deletes the oldest checkpoint before it writes the next, so keep two.
    checkpoint=dict(
        type="CheckpointHook",
        interval=1,
        max_keep_ckpts=2,
        backend_args=dict(backend="atomic"),
        # For save_best, under mmseg's own train.py too.
        greater_keys=[
            "dice",
            "iou",
            "measure",
            "sensitivity",
            "precision",
            "recall",
            "detection_rate",
            "Dice",
            "IoU",
            "Acc",
            "Fscore",
        ],
        less_keys=[
            "mae",
            "false_alarm_rate",
            "flicker",
            "first_detection_s",
            "false_events_per_minute",
            "loss",
        ],
    ),
    model_info=dict(type="ModelInfoHook"),
    distill=dict(type="DistillHook"),
    dmr=dict(type="DMRHook"),
    masks=dict(type="MaskHook"),
    speed=dict(type="SpeedHook"),
    train_step=dict(type="TrainStepHook"),
    seed=dict(type="SeedHook"),
    disable_tf32=dict(type="DisableTF32Hook"),
    loss_guard=dict(type="LossGuardHook"),
    curves=dict(type="CurvesHook"),
    val_loss=dict(type="ValLossHook"),
    early_stopping_state=dict(type="EarlyStoppingStateHook"),
)
