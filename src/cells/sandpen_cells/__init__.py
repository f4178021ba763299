"""The program that runs cells inside a sandbox. The server carries its source.

It runs on whatever Python the image has, so it keeps to the syntax of 3.9, and the hub to the
standard library. docs/cells.md describes how the parts fit.
"""
