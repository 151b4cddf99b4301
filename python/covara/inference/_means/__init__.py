"""Tests of means."""
