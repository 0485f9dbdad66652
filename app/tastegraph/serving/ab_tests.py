"""What an A/B test is, and the checks that it passes when it starts."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from tastegraph.errors import InvalidInputError
from tastegraph.serving.live import Live
from tastegraph.serving.options import MAX_RULES, PlacementOptions
from tastegraph.serving.placements import Filler, Placement, PlacementName, PlacementRule, check_placement
from tastegraph.store.records import Record
from tastegraph.store.results.ab_tests import Arm

MAX_ARMS = 10
SMALLEST_SHARE = 0.01

Metric = Literal["click_rate", "conversion", "revenue_per_user"]
Share = Annotated[float, Field(strict=True, gt=0, le=1e6)]


class ArmChanges(Record):
    """What an arm has in place of its placement's. Options are changed one by one, and the other parts whole."""

    list: Literal[Filler, "none"] = "recommendations"
    options: PlacementOptions = PlacementOptions()
    rules: tuple[PlacementRule, ...] = Field((), max_length=MAX_RULES)
    fill: Filler | None = None


class AbTestPlan(Record):
    """The first arm is the control. The verdict rests on `metric` alone."""

    placement: PlacementName
    metric: Metric = "conversion"
    arms: dict[PlacementName, ArmChanges] = Field(min_length=2, max_length=MAX_ARMS)
    shares: dict[PlacementName, Share] | list[Share] | None = Field(
        None, description="Of users, by arm or in the arms' order, such as `[90, 10]`. By default they are equal."
    )

    @model_validator(mode="after")
    def _has_a_share_for_each_arm(self) -> Self:
        if self.shares is not None and (
            self.shares.keys() != self.arms.keys()
            if isinstance(self.shares, dict)
            else len(self.shares) != len(self.arms)
        ):
            raise ValueError(f"shares must have one number for each arm: {', '.join(self.arms)}")
        if min(self.fractions()) < SMALLEST_SHARE:
            raise ValueError(f"shares must give each arm at least {SMALLEST_SHARE:.0%} of users")
        return self

    def fractions(self) -> list[float]:
        shares = [self.shares[arm] for arm in self.arms] if isinstance(self.shares, dict) else self.shares
        return [share / sum(shares) for share in shares] if shares else [1 / len(self.arms)] * len(self.arms)


def checked_arms(live: Live, placement: Placement, plan: AbTestPlan) -> list[Arm]:
    arms: list[Arm] = []
    base = placement.definition()
    for (name, arm), share in zip(plan.arms.items(), plan.fractions(), strict=True):
        changes: dict[str, Any] = arm.model_dump(mode="json", exclude_unset=True)
        try:
            changed = Placement.model_validate(
                base | changes | {"options": base["options"] | changes.get("options", {})}
            )
        except ValidationError as error:
            raise InvalidInputError(f"arms.{name}: with its placement's options, {error.errors()[0]['msg']}.") from None
        check_placement(live, changed, f"arms.{name}.")
        arms.append({"arm": name, "share": share, "changes": changes, "placement": changed.definition()})
    return arms
