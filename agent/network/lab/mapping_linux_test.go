//go:build lab

package lab_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/network/lab"
	nt "zing/agent/network/networktest"
)

// The routers here are the lab's own, because miniupnpd maps no port on an address kept for documentation.

func TestPortMappingNeedsNoServer(t *testing.T) {
	t.Parallel()
	for name, speak := range map[string]func(*testing.T, *lab.Host){"NAT-PMP": speakNATPMP, "UPnP": speakUPnP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			first, router := w.home(lab.Symmetric, 0)
			second, _ := w.home(lab.Symmetric, 0)
			me, donor := w.agent(first, "never"), w.donor(second)
			speak(t, router)
			eventually(t, "invite that works anywhere", func() bool { return ask[api.Invitation](me, "invite").Range == api.Anywhere })
			me.admit(donor)
			me.submit(newJob(t, inputSize, 2, ""))
		})
	}
}

// answerPackets replies to each packet that comes to a socket, until the test ends.
func answerPackets(t *testing.T, socket net.PacketConn, reply func(request []byte) []byte) {
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = socket.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for request := make([]byte, 1500); ; {
			size, from, err := socket.ReadFrom(request)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(reply(request[:size]), from)
		}
	})
}

// speakNATPMP has the first home's router follow RFC 6886. It opens port 40000, whichever is asked for.
func speakNATPMP(t *testing.T, router *lab.Host) {
	const outsidePort, askAddress, mapUDP, answer = 40000, 0, 1, 128
	var socket net.PacketConn
	nt.Must(t, router.Within(func() (err error) {
		socket, err = net.ListenPacket("udp4", "192.168.1.1:5351")
		return err
	}))
	answerPackets(t, socket, func(request []byte) []byte {
		reply := []byte{0, answer + request[1], 0, 0, 0, 0, 0, 1}
		if request[1] == askAddress {
			return append(reply, 198, 51, 100, 101)
		}
		protocol := map[bool]string{true: "udp", false: "tcp"}[request[1] == mapUDP]
		router.Forward(protocol, outsidePort, fmt.Sprint("192.168.1.2:", binary.BigEndian.Uint16(request[4:])))
		return slices.Concat(reply, request[4:6], binary.BigEndian.AppendUint16(nil, outsidePort), request[8:])
	})
}

const (
	gatewayService     = "urn:schemas-upnp-org:service:WANIPConnection:1"
	gatewayDescription = `<root xmlns="urn:schemas-upnp-org:device-1-0"><device>
		<deviceType>urn:schemas-upnp-org:device:InternetGatewayDevice:1</deviceType>
		<serviceList><service><serviceType>` + gatewayService + `</serviceType><controlURL>/control</controlURL></service></serviceList>
		</device></root>`
)

// speakUPnP makes the first home's router an Internet Gateway Device.
func speakUPnP(t *testing.T, router *lab.Host) {
	var searches net.PacketConn
	var calls net.Listener
	nt.Must(t, router.Within(func() error {
		const inside = 1 // Loopback comes first.
		links, err := net.Interfaces()
		if err == nil {
			searches, err = net.ListenMulticastUDP("udp4", &links[inside], &net.UDPAddr{IP: net.IPv4(239, 255, 255, 250), Port: 1900})
		}
		if err == nil {
			calls, err = net.Listen("tcp4", "192.168.1.1:5000")
		}
		return err
	}))
	answerPackets(t, searches, func(packet []byte) []byte {
		search, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(packet)))
		if err != nil {
			return nil
		}
		return fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nST: %s\r\nUSN: uuid:lab::%[1]s\r\nLOCATION: http://%s/\r\n\r\n", search.Header.Get("ST"), calls.Addr())
	})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, gatewayDescription) })
	var changing sync.Mutex
	mux.HandleFunc("POST /control", func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Body struct {
				Action struct {
					XMLName                                         xml.Name
					NewProtocol, NewInternalClient, NewInternalPort string
					NewExternalPort                                 int
				} `xml:",any"`
			}
		}
		if err := xml.NewDecoder(r.Body).Decode(&call); err != nil {
			t.Error(err)
		}
		action := call.Body.Action
		if action.XMLName.Local == "AddPortMapping" {
			changing.Lock()
			defer changing.Unlock()
			router.Forward(strings.ToLower(action.NewProtocol), action.NewExternalPort, action.NewInternalClient+":"+action.NewInternalPort)
		}
		// One answer has all that any action returns.
		_, _ = fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><u:%sResponse xmlns:u=%q>
			<NewRSIPAvailable>0</NewRSIPAvailable><NewNATEnabled>1</NewNATEnabled><NewExternalIPAddress>198.51.100.101</NewExternalIPAddress>
			</u:%[1]sResponse></s:Body></s:Envelope>`, action.XMLName.Local, gatewayService)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go server.Serve(calls) //nolint:errcheck // It returns only when it is closed.
	t.Cleanup(func() { _ = server.Close() })
}
