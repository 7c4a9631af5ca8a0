# package.sh sets the variables, and runs nfpm in the folder that holds the installed tree.
name: zing
version: ${VERSION}
arch: ${GOARCH}
section: utils
priority: optional
maintainer: The Zing authors
license: Apache-2.0
description: |
  Run a command sooner on idle machines
  Zing cuts the input of an unmodified app into pieces, has the other machines
  of a household, studio or lab run them in a sandbox, and merges the results.
# Only zing-desktop needs these, so a server can do without.
recommends: [libgl1, libx11-6, libxcursor1, libxi6, libxinerama1, libxrandr2, libxxf86vm1]
suggests: [ffmpeg]
contents:
  - {src: usr, dst: /usr, type: tree}
  - {src: packaging/zing.apparmor, dst: /usr/share/zing/zing.apparmor, file_info: {mode: 0644}}
scripts:
  postinstall: packaging/postinst
  postremove: packaging/postrm
deb:
  triggers:
    # An upgrade of the system may bring AppArmor 4 later.
    interest_noawait: [/etc/apparmor.d/abi]
