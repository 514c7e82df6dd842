options:
  greeting:
    type: string
    default: hi
    description: The status message.
  reboot:
    type: string
    default: ""
    description: The unit that reboots its machine.
