"""Configuration files, installed as a package so that they are found with or without ROS."""
