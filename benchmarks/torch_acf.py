"""Two PyTorch versions of ACF, for `speed.py`.

`Same` is acf.py's exact model, patch index included. `Literal` is the paper as a careful reader
would write it: the same encoder on whole images, and one energy network a latent.
"""

# PyTorch is large and only this benchmark needs it, so it may be absent.
# pyright: reportMissingImports=false

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor, nn
from torch.nn import functional as F

from acf_jax.data.batches import Data
from acf_jax.nets import cnn
from acf_jax.nets.encoder import COORDINATES
from acf_jax.nets.encoder import Encoder as JaxEncoder
from acf_jax.nets.layers import MLP, Linear
from acf_jax.nets.patches import GRID, PLACES, Patches

Latents: TypeAlias = Float[Tensor, "B K"]
Energies = tuple[Float[Tensor, "B A"], Float[Tensor, "B B"]]


def tensor(array: Any) -> Tensor:
    return torch.tensor(np.asarray(array))


def linear(source: Linear) -> nn.Linear:
    layer = nn.Linear(source.weight.shape[0], source.weight.shape[1])
    layer.weight.data, layer.bias.data = tensor(source.weight).T.contiguous(), tensor(source.bias)
    return layer


def mlp(source: MLP) -> nn.Sequential:
    return nn.Sequential(*[m for layer in source.layers for m in (linear(layer), nn.SiLU())][:-1])


def cut(images: Shaped[Tensor, "N H W C"]) -> Shaped[Tensor, "N 64 P"]:
    n, height, width, channels = images.shape
    tiles = images.reshape(n, GRID, height // GRID, GRID, width // GRID * channels)
    return tiles.transpose(2, 3).reshape(n, PLACES, -1)


class Encoder(nn.Module):
    """encoder.Encoder in training mode. It holds the frames, and is called with their indices."""

    def __init__(self, source: JaxEncoder, data: Data) -> None:
        super().__init__()
        self.first, self.second = linear(source.first), linear(source.second)
        self.position, self.head = linear(source.position), mlp(source.head)
        self.mean, self.scale = nn.Buffer(cut(tensor(data.mean)[None])[0]), float(data.scale)
        self.coordinates = nn.Buffer(tensor(COORDINATES))
        self.indexed = isinstance(data.frames, Patches)
        if isinstance(data.frames, Patches):
            self.table, self.places = (
                nn.Buffer(tensor(data.frames.table)),
                nn.Buffer(tensor(data.frames.places).long()),
            )
            self.rows = nn.Buffer(tensor(data.frames.rows).long())
        else:
            self.frames = nn.Buffer(tensor(data.frames))

    def embed(
        self, patches: Shaped[Tensor, "... P"], places: Int[Tensor, " V"] | slice
    ) -> Float[Tensor, "... W"]:
        weight = self.first.weight.T / self.scale
        bias = (self.first.bias - self.mean @ weight)[places]
        gain, shift = self.position(self.coordinates[places]).chunk(2, -1)
        return F.silu(self.second(F.silu(patches.float() @ weight + bias) * (1 + gain)) + shift)

    def forward(self, index: Int[Tensor, " N"]) -> Float[Tensor, "N K"]:
        if self.indexed:
            table = self.embed(self.table, self.places)
            changes = table - table.index_select(0, self.places)
            features = (
                table[:PLACES].mean(0)
                + F.embedding_bag(self.rows[index], changes, mode="sum") / PLACES
            )
        else:
            features = self.embed(cut(self.frames[index]), slice(None)).mean(1)
        return latents(self.head, features)


def latents(head: nn.Module, features: Float[Tensor, "N W"]) -> Float[Tensor, "N K"]:
    return head(F.batch_norm(features, None, None, training=True, eps=1e-8)).tanh()


class Convolutional(nn.Module):
    """cnn.CNN in training mode, with PyTorch's own convolutions, channels last."""

    def __init__(self, source: cnn.CNN, data: Data) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for layer, (size, stride, _) in zip(source.convolutions, cnn.LAYERS, strict=True):
            weight = tensor(cnn.kernel_of(layer, size, stride)).permute(3, 2, 0, 1)
            conv = nn.Conv2d(weight.shape[1], len(weight), size, stride, (size - stride) // 2)
            conv.weight.data = weight.contiguous(memory_format=torch.channels_last)
            conv.bias = nn.Parameter(tensor(layer.bias))
            self.convolutions.extend([conv, nn.ReLU()])
        self.dense, self.head = linear(source.dense), mlp(source.head)
        self.frames, self.mean = nn.Buffer(tensor(data.frames)), nn.Buffer(tensor(data.mean))
        self.scale = float(data.scale)

    def forward(self, index: Int[Tensor, " N"]) -> Float[Tensor, "N K"]:
        images = ((self.frames[index] - self.mean) / self.scale).permute(0, 3, 1, 2)
        maps = self.convolutions(images).permute(0, 2, 3, 1)
        return latents(self.head, F.silu(self.dense(maps.flatten(1))))


class Same(nn.Module):
    def __init__(self, model: Any, data: Data) -> None:
        super().__init__()
        kind: Any = {cnn.CNN: Convolutional, JaxEncoder: Encoder}[type(model.encoder)]
        self.encoder, self.policy = kind(model.encoder, data), mlp(model.policy)
        self.energy: nn.Module = mlp(model.energy)
        self.num_actions, self.noop = data.num_actions, int(data.noop or 0)

    def energies(self, z: Latents, actions: Int[Tensor, " B"], z_next: Latents) -> Energies:
        """Summed energies for every action, and for every z′ in the batch."""
        shift, log_precision, bias = self.energy(z).view(len(z), 3, -1, z.shape[1]).unbind(1)
        mean, precision = z[:, None] + shift, 20 * log_precision.exp()
        per_action = (bias - precision * (z_next[:, None] - mean) ** 2 / 2).sum(-1)
        taken = actions[:, None, None].expand(-1, 1, z.shape[1])
        mean, precision = mean.gather(1, taken)[:, 0], precision.gather(1, taken)[:, 0]
        return per_action, torch.cat([-precision / 2, precision * mean], 1) @ torch.cat(
            [z_next**2, z_next], 1
        ).T

    def forward(
        self, index: Int[Tensor, " 2B"], actions: Int[Tensor, " B"], noise: Float[Tensor, "2B K"]
    ) -> Float[Tensor, ""]:
        z, z_next = (self.encoder(index) + noise).chunk(2)
        energies, pairs = self.energies(z, actions, z_next)
        policy_logits = self.policy(z.detach())
        logits = energies + policy_logits.log_softmax(1).detach()
        classes = torch.arange(self.num_actions, device=z.device)
        errors = F.binary_cross_entropy_with_logits(
            logits - logits[:, self.noop, None],
            (actions[:, None] == classes).float(),
            reduction="none",
        )
        return (
            F.cross_entropy(logits, actions)
            + F.cross_entropy(pairs, torch.arange(len(z), device=z.device))
            + (errors * (classes != self.noop)).sum(1).mean()
            + F.cross_entropy(policy_logits, actions)
        )


class Literal(Same):
    def __init__(self, model: Any, data: Data) -> None:
        super().__init__(model, data)
        self.energy = nn.Identity()
        latents, width = model.energy.layers[0].weight.shape
        inputs = 1 + data.num_actions + latents
        self.networks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs, width),
                nn.SiLU(),
                nn.Linear(width, width),
                nn.SiLU(),
                nn.Linear(width, 1),
            )
            for _ in range(latents)
        )

    def summed(
        self, z: Float[Tensor, "B N K"], actions: Int[Tensor, "B N"], z_next: Float[Tensor, "B N K"]
    ) -> Float[Tensor, "B N"]:
        context = torch.cat([F.one_hot(actions, self.num_actions).float(), z], -1)
        parts = [
            net(torch.cat([z_next[..., i, None], context], -1))
            for i, net in enumerate(self.networks)
        ]
        return torch.cat(parts, -1).sum(-1)

    def energies(self, z: Latents, actions: Int[Tensor, " B"], z_next: Latents) -> Energies:
        size, count = len(z), self.num_actions
        every_action = torch.arange(count, device=z.device).expand(size, count)
        return (
            self.summed(
                z[:, None].expand(-1, count, -1),
                every_action,
                z_next[:, None].expand(-1, count, -1),
            ),
            self.summed(
                z[:, None].expand(-1, size, -1),
                actions[:, None].expand(-1, size),
                z_next.expand(size, -1, -1),
            ),
        )


def trainer(
    model: Same, data: Data, args: Any, device: str, compiled: bool
) -> Callable[[int], float]:
    """A function that makes some updates as acf.py does, and returns the last loss."""
    model.to(device)
    torch.backends.cuda.matmul.allow_tf32 = True  # quicker than the float32 of acf.py
    mode = "reduce-overhead" if device == "cuda" else "default"  # CUDA graphs
    loss: Callable[..., Tensor] = torch.compile(model, mode=mode) if compiled else model
    weights, biases = ([p for p in model.parameters() if (p.ndim > 1) == w] for w in (True, False))
    groups = [
        {"params": weights, "weight_decay": args.weight_decay},
        {"params": biases, "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, args.learning_rate / 10, eps=1e-12, fused=True)
    source, target, actions = (
        tensor(a).long().to(device) for a in (data.source, data.target, data.actions)
    )

    def update() -> Tensor:
        rows = torch.randint(len(actions), (args.batch_size,), device=device)
        noise = args.latent_noise * torch.randn(2 * args.batch_size, args.latent_dim, device=device)
        value = loss(torch.cat([source[rows], target[rows]]), actions[rows], noise)
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(weights + biases, 5.0, foreach=True)
        optimiser.step()
        return value.detach()

    return lambda steps: [update() for _ in range(steps)][-1].item()
