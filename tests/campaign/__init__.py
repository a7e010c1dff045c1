"""Hosts that share a journal, under load, while they and their database are killed, frozen and cut off.

    testbed.py  the hosts, the database, EC2 and the clients, each in a network namespace
    clients.py  the program that submits and subscribes, and writes down what it is told
    faults.py   what can go wrong, and the rounds that draw from that
    checker.py  the rules that must hold for all that was written down
"""
