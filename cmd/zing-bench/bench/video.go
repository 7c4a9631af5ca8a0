package bench

// videoKinds has a workload for each further way in which ffmpeg's commands split. All read the clip of x264.
func videoKinds() (kinds []*workload) {
	const (
		list      = "\necho file in.mp4 > list.txt"
		firstPass = "\nffmpeg -v error -i in.mp4 -c:v libvpx-vp9 -b:v 800k -pass 1 -f null -"
	)
	for _, kind := range []struct{ name, title, script, command string }{
		{"bitrate", "a bitrate in one pass", "", "-i in.mp4 -preset slow -b:v 800k out.mp4"},
		{"buffer", "a bitrate and a buffer", "", "-i in.mp4 -preset slow -b:v 800k -maxrate 1200k -bufsize 1600k out.mp4"},
		{"first-pass", "a first pass of x264", "", "-i in.mp4 -c:v libx264 -preset slow -b:v 800k -pass 1 -f null -"},
		{"second-pass", "a second pass of VP9", firstPass, "-i in.mp4 -c:v libvpx-vp9 -cpu-used 3 -b:v 800k -pass 2 out.webm"},
		{"denoise", "served frames, hqdn3d", "", "-i in.mp4 -vf hqdn3d -preset slow out.mp4"},
		{"list", "served frames, a list of files", list, "-f concat -i list.txt -preset slow out.mp4"},
		{"ladder", "served frames, two sizes", "", "-i in.mp4 -preset slow big.mp4 -vf scale=320:-2 -preset slow small.mp4"},
	} {
		kinds = append(kinds, &workload{
			name: "ffmpeg-" + kind.name, title: "ffmpeg, " + kind.title, probe: x264.probe,
			script: x264.script + kind.script, command: "ffmpeg -v error -y " + kind.command,
		})
	}
	return kinds
}
