"""Operators that choose among boxes."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from import_cases.case import USUAL, Case, F, Tensor, const, given, to, x


def postprocessing_options(**changes: Any) -> bytes:
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    limits = {"max_detections": 5, "max_classes_per_detection": 1, "detections_per_class": 2}
    thresholds = {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4}
    return bytes(flexbuffers.Dumps({"num_classes": 3, **scales, **limits, **thresholds, **changes}))


def detection() -> list[Case]:
    rng = np.random.default_rng(2)
    corners = rng.uniform(0, 0.5, (20, 2))
    boxes = given(np.hstack([corners, corners + rng.uniform(0.2, 0.5, (20, 2))]), F)
    limits = [given(rng.uniform(0, 1, 20), F), const(7), const(0.3, F), const(0.2, F)]
    anchors = Tensor((20, 4), 0.004, 0, constant=True, lowest=50)
    ints = to("int32")
    return [
        Case("NON_MAX_SUPPRESSION_V4", [boxes, *limits], outputs=ints * 2),
        *(
            Case(
                "NON_MAX_SUPPRESSION_V5", [boxes, *limits, const(s, F)], outputs=ints + to() + ints
            )
            for s in (0, 0.5)
        ),
        *(
            Case(
                "TFLite_Detection_PostProcess",
                [
                    x(1, 20, 4, scale=0.02),
                    Tensor((1, 20, columns), 1 / 128, 0, values=steps.reshape(1, 20, columns)),
                    anchors,
                ],
                f"{F} uint8",
                outputs=to(F) * 4,
                custom_options=postprocessing_options(use_regular_nms=regular),
                kernels=USUAL,
            )
            for columns, regular in ((4, False), (3, False), (4, True))
            for steps in [rng.permutation(128)[: 20 * columns]]  # No two scores tie.
        ),
        *(
            Case(
                "TFLite_Detection_PostProcess",
                [
                    x(1, 20, 4, scale=0.02),
                    Tensor((1, 20, columns), 1 / 128, 0, values=steps.reshape(1, 20, columns)),
                    anchors,
                ],
                f"{F} uint8",
                outputs=to(F) * 4,
                custom_options=postprocessing_options(
                    max_classes_per_detection=classes, max_detections=3
                ),
                kernels=USUAL,
            )
            # Every row is used, since LiteRT does not write the others.
            for columns, classes in ((4, 2), (3, 3))
            for steps in [rng.permutation(128)[: 20 * columns]]
        ),
    ]
