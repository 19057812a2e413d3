"""Agents' words for each scene, as in Gilbert and Troitzsch's Fig. 10.4."""

import numpy as np
from matplotlib.figure import Figure, FigureBase

from evosoc.numerics.types import Floats


def draw_lexicon(figure: FigureBase, words: Floats, scenes: Floats) -> None:
    """Draw `words` of shape (agents, scenes, units) below `scenes` of shape (scenes, y, x)."""
    if isinstance(figure, Figure):
        figure.set_size_inches(6, 1 + 1.2 * len(words))
    height_ratios = [1] + [3] * len(words)
    scene_axes, *agent_axes = figure.subplots(
        1 + len(words), sharex=True, height_ratios=height_ratios
    )
    padded_scenes = np.pad(scenes, ((0, 0), (1, 1), (1, 1)))
    extent = (0.5, len(scenes) + 0.5, 0.0, 1.0)
    scene_axes.imshow(np.hstack(list(padded_scenes)), cmap="gray", extent=extent, aspect="auto")
    scene_axes.set_axis_off()
    for number, (axes, agent_words) in enumerate(zip(agent_axes, words, strict=True), 1):
        extent = (0.5, len(scenes) + 0.5, agent_words.shape[1] + 0.5, 0.5)
        image = axes.imshow(agent_words.T, vmin=0, vmax=1, extent=extent, aspect="auto")
        axes.set(ylabel=f"agent {number}", yticks=[1, agent_words.shape[1]])
    agent_axes[-1].set(xlabel="scene", xticks=range(1, len(scenes) + 1))
    figure.colorbar(
        image, ax=[scene_axes, *agent_axes], label="activation of each verbal unit", aspect=30
    )
