from tests.memory.gym import gym, shared_gym

__all__ = ["gym", "shared_gym"]
