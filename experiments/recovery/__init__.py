"""Are the topics the right ones, also among very many features?"""
