"""The rollout engine: takes nodes out of service a few at a time, changes them and brings them back."""
