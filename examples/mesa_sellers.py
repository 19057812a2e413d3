"""How do boundedly rational agents go into a Mesa model? Needs `pip install mesa`."""

import mesa

import evosoc
from evosoc.operators import trees

PSET = trees.primitive_set(["price"], ["add", "sub", "mul", "div", "average"], constants=(0, 20))


class Seller(mesa.Agent):
    def __init__(self, model: mesa.Model) -> None:
        super().__init__(model)
        seed = self.random.getrandbits(32)
        self.mind = evosoc.Agent(PSET, (0, 10), goal=lambda sales, price: sales * price, seed=seed)

    def post_price(self) -> None:
        self.price = self.mind.act()

    def sell(self, usual_price: float) -> None:
        self.mind.observe(max(0, 12 - 2 * self.price + usual_price))


town = mesa.Model(rng=1)
Seller.create_agents(town, 5)
for _ in range(50):
    town.agents.do("post_price")
    town.agents.do("sell", sum(town.agents.get("price")) / len(town.agents))
for seller in town.agents:
    print(
        f"asks {seller.price:.2f}, and expects to sell {seller.mind.model().simplified().infix(3)}"
    )
