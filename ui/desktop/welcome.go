package desktop

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/widget"
	"rsc.io/qr"

	"zing/agent/api"
	"zing/gridlet/wake"
	"zing/ui/wording"
)

const trustAdvice = "Members see the files of each other's jobs, so share a circle only with people you trust."

// welcome is the screen of the first run.
func (s *shell) welcome() fyne.CanvasObject {
	consent := s.ownProgramsCheck(s.configure)
	finish := func() {
		s.preferences.Welcomed = true
		s.savePreferences()
		s.window.SetContent(s.frame)
		s.refresh()
	}
	// Entering a circle with the box left empty is an answer too.
	entered := func() {
		if consent.Visible() && s.settings().Unanswered() {
			s.configure("allow_any", "false")
		}
		finish()
	}
	start := newButton("Start a circle", func() { s.invite("", entered) })
	pair := primary("Pair", func() { s.pair("", entered) })

	pasted, problem := newEntry(""), newProblem()
	pasted.PlaceHolder = "Paste the invite here"
	join := newButton("Join", nil)
	join.OnTapped = func() {
		join.Disable()
		s.join(pasted.Text, func(err error) {
			if join.Enable(); err != nil {
				problem.say(explain(err))
				s.window.Content().Refresh()
			} else {
				entered()
			}
		})
	}
	pasted.OnSubmitted = func(string) { join.OnTapped() }

	choice := func(name, about string, action fyne.CanvasObject) fyne.CanvasObject {
		return newPanel(inset(8, container.NewBorder(lines(title(name), prose(about)), inset(8, action), nil, nil)))
	}
	name, about := heading("Welcome to Zing"), prose("Your computers finish big jobs sooner by working together. They form a circle.")
	name.Alignment, about.Alignment = fyne.TextAlignCenter, fyne.TextAlignCenter
	trust := caption(trustAdvice)
	trust.Alignment = fyne.TextAlignCenter
	later := quiet("Use Zing on this machine alone for now", finish)
	return container.NewVScroll(container.NewCenter(column(8,
		strut(840, 0), container.NewCenter(logo(64)), lines(name, about),
		section("When should this machine help the others?", withActions(s.donateChoice(s.configure), s.loginCheck()), consent),
		container.New(layout.NewGridLayout(3),
			choice("On one network", "Pick the other machine from a list.", pair),
			choice("Anywhere else", "You get an invite for the next machine.", start),
			choice("I have an invite", "Any member can make one, under Peers.", withActions(pasted, join))),
		problem.Container, trust, container.NewCenter(later),
	)))
}

func (s *shell) join(invite string, done func(error)) {
	call(s.ctx, s, api.Join, invite, func(joined api.Circle, err error) {
		if done(err); err == nil && joined.Open {
			s.tell("This is an open circle", "Anyone can join it, and strangers may run described apps here, in the sandbox. Your own jobs stay out of it.")
		}
	})
}

// invite shows a new invite, after calling made. The first one founds a circle.
func (s *shell) invite(circle string, made func()) {
	act(s, api.Invite, api.InviteRequest{Circle: circle}, func(invitation api.Invitation) {
		made()
		terms := "On the other machine, open Zing and paste this invite. " + wording.InviteTerms(invitation)
		switch invitation.Range {
		case api.ThisMachine:
			terms += " Zing is set to keep off the network, so it works on this machine only."
		case api.ThisNetwork, api.ThisNetworkSoFar:
			terms += " It may work only on this network."
		}
		body := column(4, prose(terms))
		// An invite too long for a QR code can still be copied.
		if symbol, err := qr.Encode(invitation.Code, qr.L); err == nil {
			picture := canvas.NewImageFromResource(fyne.NewStaticResource(invitation.Code+".png", symbol.PNG()))
			picture.FillMode = canvas.ImageFillContain
			picture.SetMinSize(fyne.NewSquareSize(240))
			body.Add(picture)
		}
		body.Add(well(code(invitation.Code)))
		body.Add(caption(trustAdvice))
		copyButton := s.copyButton(func() string { return invitation.Code })
		copyButton.Text, copyButton.Importance = "Copy", widget.HighImportance
		sh := s.showSheet("Invite a machine", body, "Close", copyButton)
		if !invitation.Circle.Open {
			s.awaitNewcomer(sh, invitation.Known)
		}
	})
}

// awaitNewcomer closes an invite's sheet once a machine that is not among these has joined.
func (s *shell) awaitNewcomer(sh *sheet, known []string) {
	inBackground(sh.ctx, s, func() (string, error) {
		// A newcomer's name arrives a moment after it has joined, so it is taken from the second look.
		for seen := false; wake.Sleep(sh.ctx, pollEvery/2); {
			peers, _ := api.Peers.Call(sh.ctx, s.client, api.Nothing{}) // The next look may do better.
			at := slices.IndexFunc(peers, func(peer api.Peer) bool { return !slices.Contains(known, peer.ID) })
			if at >= 0 && seen {
				return peers[at].Name, nil
			}
			seen = at >= 0
		}
		return "", sh.ctx.Err()
	}, func(name string, _ error) {
		sh.close()
		s.greet(name)
	})
}
