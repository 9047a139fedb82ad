"""ROS bags: their storage, and the images, cameras and transforms in them."""
