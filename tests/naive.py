"""The methods as their papers state them: one text at a time, on the stock model, with nothing shared."""

import copy
from contextlib import contextmanager

import torch
from transformers.pytorch_utils import Conv1D

import tiny
from editsuite.contracts import Bias, Edit, LowRank


class Stock:
    """A private copy of an engine's model, which the methods change in place."""

    def __init__(self, engine):
        self.model, self.tokenizer = copy.deepcopy(engine.model).requires_grad_(False), engine.tokenizer.stock
        self.mlp_name = tiny.MLP_OUTPUTS[self.model.config.model_type]

    def mlp(self, layer):
        return self.model.get_submodule(self.mlp_name.format(layer))

    def block(self, layer):
        return self.model.get_submodule(f"{self.mlp_name.partition('{}')[0]}{layer}")

    def ids(self, text):
        return self.tokenizer(text)["input_ids"]

    def log_probs(self, ids):
        return self.model(input_ids=torch.tensor([ids], device=tiny.DEVICE)).logits[0].log_softmax(-1)

    def nlls(self, prompt, target, prompt_last=False):
        start, ids = len(self.ids(prompt)), self.ids(f"{prompt} {target}")
        log_probs = self.log_probs(ids)
        return torch.stack(
            [-log_probs[(start if prompt_last else i) - 1, ids[i]] for i in range(start, len(ids))]
        )

    @torch.no_grad()
    def scores(self, asked=None, prefix=""):
        return torch.cat([self.nlls(prefix + q.prompt, q.target) for q in asked or tiny.queries()]).cpu()

    def greedy(self, prompt, length):
        ids = self.ids(prompt)
        for _ in range(length):
            if (token := int(self.log_probs(ids)[-1].argmax())) == self.tokenizer.eos_token_id:
                break
            ids.append(token)
        return self.tokenizer.decode(ids, skip_special_tokens=True).removeprefix(prompt)

    def add(self, module, update):
        """`update` is [in, out]."""
        module.weight.data += (update if isinstance(module, Conv1D) else update.T).to(module.weight)

    def merge(self, edit):
        for delta in edit.deltas:
            module = self.model.get_submodule(delta.module)
            if isinstance(delta, Bias):
                module.bias.data += delta.bias.to(tiny.DEVICE)
            else:
                self.add(module, delta.down @ delta.up if isinstance(delta, LowRank) else delta.weight)
        return self

    def trace(self, module, ids):
        """A module's input and output: [tokens, features] twice."""
        seen = []
        with module.register_forward_hook(lambda _, x, y: seen.extend([x[0], y])):
            self.log_probs(ids)
        return [x.flatten(0, -2) for x in seen]

    def subject_at(self, request, template="{}"):
        return len(self.ids(template.removesuffix("{}") + request.prompt[: request.subject_end])) - 1

    def at_subject(self, module, request, template="{}"):
        ids = self.ids(template.removesuffix("{}") + request.prompt)
        return [x[self.subject_at(request, template)] for x in self.trace(module, ids)]

    def keys(self, layer, request):
        return torch.stack([self.at_subject(self.mlp(layer), request, t)[0] for t in tiny.TEMPLATES])

    def moment(self, layer, rows):
        keys = torch.cat([self.trace(self.mlp(layer), ids)[0] for ids in rows]).cpu().double()
        return keys.T @ keys / len(keys)

    @contextmanager
    def shifted(self, module, position, delta):
        def shift(_, x, y):
            here = torch.arange(y.shape[-2], device=y.device) == position
            return y + here[:, None] * delta

        with module.register_forward_hook(shift):
            yield

    @contextmanager
    def cut_after(self, layer):
        """The head reads this block's output."""
        kept = []
        with (
            self.block(layer).register_forward_hook(lambda _, x, y: kept.append(y)),
            self.block(tiny.DEPTH - 1).register_forward_hook(lambda _, x, y: kept.pop()),
        ):
            yield


def search(stock, request, module, h, loss_layer=tiny.DEPTH - 1):
    """v0, d and the number of updates."""
    v0 = stock.at_subject(module, request)[1]
    delta = torch.zeros_like(v0, requires_grad=True)
    optimizer = torch.optim.Adam([delta], lr=h.v_lr)
    essence, subject = stock.ids(f"{request.subject} is a"), len(stock.ids(request.subject)) - 1
    original = stock.log_probs(essence)[subject]
    for step in range(h.v_num_grad_steps):
        nlls = []
        for template in tiny.TEMPLATES:
            with (
                stock.shifted(module, stock.subject_at(request, template), delta),
                stock.cut_after(loss_layer),
            ):
                nlls.append(
                    stock.nlls(template.removesuffix("{}") + request.prompt, request.target_new).mean()
                )
        with stock.shifted(module, subject, delta):
            edited = stock.log_probs(essence)[subject]
        kl = (edited.exp() * (edited - original)).sum()
        loss = sum(nlls) / len(nlls) + h.kl_factor * kl + h.v_weight_decay * delta.norm() / v0.norm() ** 2
        if loss < 0.05 or step == h.v_num_grad_steps - 1:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        delta.data *= min(1, h.clamp_norm_factor * v0.norm() / delta.data.norm())
    return v0, delta.detach(), step


def rome(stock, requests, h, moments=None):
    for request in requests:
        for layer in h.layers:
            _, delta, _ = search(stock, request, stock.mlp(layer), h)
            keys = stock.keys(layer, request).cpu().double()
            u = torch.linalg.solve(moments[layer], keys.mean(0)) if moments else keys.mean(0)
            stock.add(stock.mlp(layer), torch.outer(u, delta.cpu()) / (keys[0] @ u))
    return stock


def r_rome(stock, requests, h, moments=None):
    for request in requests:
        for layer in h.layers:
            v0, delta, _ = search(stock, request, stock.mlp(layer), h)
            k = stock.keys(layer, request).mean(0).cpu().double()
            v = torch.stack([stock.at_subject(stock.mlp(layer), request, t)[1] for t in tiny.TEMPLATES])
            u = torch.linalg.solve(moments[layer], k) if moments else k
            stock.add(stock.mlp(layer), torch.outer(u, (v0 + delta - v.mean(0)).cpu()) / (k @ u))
    return stock


def mean_keys(stock, layer, requests):
    """K: [MLP width, requests]."""
    keys = torch.stack([stock.keys(layer, request) for request in requests]).cpu().double()
    return ((keys[:, 0] + keys[:, 1:].mean(1)) / 2).T


def spread(stock, requests, h, solve):
    """`solve(layer, K, R)` gives the update, as [in, out]."""
    last = stock.block(h.layers[-1])
    z = torch.stack([sum(search(stock, request, last, h, h.v_loss_layer)[:2]) for request in requests])
    for done, layer in enumerate(h.layers):
        current = torch.stack([stock.at_subject(last, request)[1] for request in requests])
        r = (z - current).cpu().double().T / (len(h.layers) - done)
        stock.add(stock.mlp(layer), solve(layer, mean_keys(stock, layer, requests), r))
    return stock


def memit(stock, requests, h, moments):
    def solve(layer, k, r):
        return (r @ k.T @ (h.mom2_update_weight * moments[layer] + k @ k.T).inverse()).T

    return spread(stock, requests, h, solve)


def alphaedit(stock, requests, h, moments, earlier=None):
    """`earlier` is M by layer, and gains this update's keys."""
    earlier = {} if earlier is None else earlier

    def solve(layer, k, r):
        vectors, values, _ = torch.linalg.svd(moments[layer])
        null = vectors[:, values < h.nullspace_threshold]
        assert 0 < null.shape[1] < len(null), "P must keep some directions and drop others"
        p = null @ null.T
        return torch.linalg.solve(
            p @ (k @ k.T + earlier.get(layer, 0)) + h.L2 * torch.eye(len(p)), p @ k @ r.T
        )

    spread(stock, requests, h, solve)
    for layer in h.layers:
        k = mean_keys(stock, layer, requests)
        earlier[layer] = earlier.get(layer, 0) + k @ k.T
    return stock


def adaptive(stock, requests, h, moments, peers):
    """At strength 1. `peers` are those of all the requests."""
    unedited = copy.deepcopy(stock)

    def solve(layer, _, r):
        weights = torch.tensor([0.5, 0.25, 0.25], dtype=torch.float64)
        matrix, asked = h.mom2_update_weight * moments[layer], 0
        for request, residual in zip(requests, r.T, strict=True):
            for weight, k in zip(weights, stock.keys(layer, request).cpu().double(), strict=True):
                matrix, asked = matrix + weight * k.outer(k), asked + weight * k.outer(residual)
        for peer in peers:
            for k in unedited.keys(layer, peer)[:2].cpu().double():
                matrix = matrix + h.peer_weight * k.outer(k)
        return torch.linalg.solve(matrix, asked)

    return spread(stock, requests, h, solve)


def in_a_row(editor, groups):
    """Our side of a comparison: the scores after each update of a sequence, on the editor's `WorkingCopy`."""
    state = {}
    for group in groups:
        edit, state = editor.edit_next(group, state)
        editor.engine.apply(edit)
        yield tiny.scores(editor.engine, [Edit(prefix=editor.engine.total.prefix)])[0]


def ft(stock, requests, h):
    """Returns the number of steps taken."""
    weights = [weight.requires_grad_() for layer in h.layers for weight in stock.mlp(layer).parameters()]
    starts, steps = [weight.detach().clone() for weight in weights], 0
    optimizer = torch.optim.Adam(weights, lr=h.lr, weight_decay=h.weight_decay)
    prompt_last = h.objective_optimization == "prompt_last"
    for _ in range(h.num_steps):
        total = 0
        for first in range(0, len(requests), h.batch_size):
            batch = requests[first : first + h.batch_size]
            loss = sum(stock.nlls(r.prompt, r.target_new, prompt_last).mean() for r in batch) / len(batch)
            total += loss.item() * len(batch)
            if loss >= 0.01:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                steps += 1
            for weight, start in zip(weights, starts, strict=True):
                if h.norm_constraint:
                    weight.data.clamp_(start - h.norm_constraint, start + h.norm_constraint)
        if total / len(requests) < 0.01:
            break
    return steps
