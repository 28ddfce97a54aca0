"""Command lines for toy training runs."""

TINY = {"width": 4, "critic_width": 2, "batch": 2, "adversarial_batch": 1, "mixed_precision": False}


def command(model, data, out, cropped=0, whole=0, adversarial=0, **more):
    steps = {"cropped_steps": cropped, "supervised_steps": whole, "adversarial_steps": adversarial}
    settings = TINY | steps | {"device": "cpu", "data": data, "out": out} | more
    return ["train", model, *(f"--{k.replace('_', '-')}={v}" for k, v in settings.items())]
