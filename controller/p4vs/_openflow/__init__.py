"""The switch's side of OpenFlow: connections, and what each message does. All of it runs on the controller's thread."""
