#!/usr/bin/env bash
# Writes to dist/ an archive for each OS/ARCH that is named, and a .deb for this machine's.
set -euo pipefail
umask 022

go=${GO:-go}
checkout=$PWD
host=$($go env GOHOSTOS)/$($go env GOHOSTARCH)
read -r _ version _ < <(bin/zing version)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=zing-$version-$GOOS-$GOARCH
	folder=$stage/$name
	echo "Packing $name" >&2
	mkdir "$folder"
	cp -R README.md CHANGELOG.md LICENSE docs "$folder"
	CGO_ENABLED=0 $go build -ldflags '-s -w' -o "$folder" ./cmd/zing

	# The desktop app needs a C compiler and libraries for its platform.
	case $platform in
	windows/amd64)
		make -s desktop-windows
		cp bin/zing-desktop.exe "$folder"
		;;
	"$host")
		.ci/install desktop
		CGO_ENABLED=1 $go build -ldflags '-s -w' -o "$folder" ./cmd/zing-desktop
		;;
	esac

	if [[ $GOOS == windows ]]; then
		(cd "$stage" && zip -qr "$checkout/dist/$name.zip" "$name")
	else
		tar -C "$stage" --owner 0 --group 0 -czf "dist/$name.tar.gz" "$name"
	fi
	if [[ $platform == "$host" && $GOOS == linux ]]; then
		for part in command desktop; do BIN=$folder DESTDIR=$stage PREFIX=/usr cmd/packaging/install.sh $part; done
		cp -R cmd/packaging "$stage"
		(cd "$stage" && VERSION=$version "$checkout/bin/nfpm" package -p deb -f "$checkout/cmd/packaging/nfpm.yaml" -t "$checkout/dist")
	fi
done
cd dist
sha256sum zing* >SHA256SUMS
