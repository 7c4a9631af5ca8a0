# What this machine does for others. Edit this file or use `zing config`;
# a running agent follows within two seconds. A setting left out has the value shown at first.
version: 1

# idle: only while nobody uses the machine. always: ignore input and load. never: only your own jobs.
donate: idle
# Cores' worth of work at once. 0 means every core.
slots: 0

# How long without input counts as idle.
idle_after: 3m
# The machine is busy if your own programs use more than this percentage of its cores (at least half a core).
max_load: 25
# How long stopped guests wait for you to leave again before they are dropped.
keep_frozen: 10m
# Whether to work on battery power, and up to how many degrees Celsius.
on_battery: false
max_temperature: 90
# When to work, such as ["mon-fri 18:00-08:00", "sat,sun"]. Empty means at all hours.
hours: []

# For all guests together: memory (a size, or a percentage of the machine's) and disk space.
memory: 50%
scratch: 50 GB
# Disk space for inputs that may be needed again.
cache: 10 GB
# Bytes a second for guests' files, in each direction, such as 2 MB. 0 means no limit.
bandwidth: 0
# For each piece of work: processes and threads, size of its results, and time.
processes: 2048
max_output: 20 GB
max_time: 24h

# What members' jobs can ask for with --require and --prefer: words of your own, such as [gpu, office],
# and whether this machine is left on.
tags: []
always_on: false

# Programs that members may run here without a descriptor (see `zing allow`).
allow: []
# Whether members of private circles may bring programs of their own (see `zing allow --any`).
allow_any: false # until you are asked
# If not empty, only these programs run. Those in deny_apps never do.
apps: []
deny_apps: []
# If not empty, only these peers are served, by id (see `zing peers`). Those in deny_peers never are.
peers: []
deny_peers: []

# Conditions that must hold, and what happens when one breaks: freeze, evict, notify or run. For example:
#   rules:
#     - require: not (workday and hour >= 9 and hour < 17)
#     - require: free_memory >= 2 * GB
#       action: evict
#       command: [logger, guests were sent away]
rules: []

# Set by `zing pause`, `zing drain`, `zing snooze` and `zing resume`: none, pause, drain, or a time to pause until.
hold: none
