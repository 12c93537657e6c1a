package harness

import (
	"bytes"
	"io"
	"net"
	"sync"
)

// ProxyMode is what a Proxy does with its connections.
type ProxyMode int

// The modes of a Proxy.
const (
	Forwarding ProxyMode = iota
	Refusing             // every connection is reset
	Dropping             // connections stay open, and their data is discarded
)

// ProxyConfig holds the parameters of NewProxy.
type ProxyConfig struct {
	// Socket is the path of PostgreSQL's socket.
	Socket string
	// Token, if set, must occur in a client's startup message. It keeps the other users of the machine from a
	// server that requires no password.
	Token string
	// Copy transfers one direction of a connection. The default is io.Copy.
	Copy func(io.Writer, io.Reader) (int64, error)
}

// Proxy forwards a loopback port to a PostgreSQL socket.
type Proxy struct {
	config   ProxyConfig
	listener net.Listener

	mu          sync.Mutex
	mode        ProxyMode
	connections map[*proxyConnection]bool
}

// proxyConnection is one client connection. Once dropped it stays so, as when a firewall has lost its state.
type proxyConnection struct {
	client  net.Conn
	server  net.Conn // nil if it was accepted in the mode Dropping
	dropped bool
}

// NewProxy returns a Proxy in the mode Forwarding.
func NewProxy(config ProxyConfig) (*Proxy, error) {
	if config.Copy == nil {
		config.Copy = io.Copy
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{config: config, listener: listener, connections: map[*proxyConnection]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(&proxyConnection{client: client})
		}
	}()
	return p, nil
}

// GetAddress returns the host and port that clients connect to.
func (p *Proxy) GetAddress() string { return p.listener.Addr().String() }

func (p *Proxy) forward(c *proxyConnection) {
	clientData, hasToken := p.checkToken(c.client)
	if !hasToken || !p.connect(c) {
		ResetConnection(c.client)
		return
	}
	if c.server != nil {
		go func() {
			_, _ = p.config.Copy(c.client, c.server)
			p.mu.Lock()
			defer p.mu.Unlock()
			if !c.dropped {
				_ = c.client.Close()
			}
		}()
		_, _ = p.config.Copy(c.server, clientData)
		_ = c.server.Close()
	}
	_, _ = io.Copy(io.Discard, c.client)
	_ = c.client.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, c)
}

// checkToken returns a reader of all that client sends, including the startup message that it has inspected.
func (p *Proxy) checkToken(client net.Conn) (clientData io.Reader, hasToken bool) {
	if p.config.Token == "" {
		return client, true
	}
	startup := make([]byte, 1024)
	byteCount, _ := client.Read(startup)
	startup = startup[:byteCount]
	return io.MultiReader(bytes.NewReader(startup), client), bytes.Contains(startup, []byte(p.config.Token))
}

func (p *Proxy) connect(c *proxyConnection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode == Refusing {
		return false
	}
	if p.mode == Forwarding {
		var err error
		if c.server, err = net.Dial("unix", p.config.Socket); err != nil {
			return false
		}
	}
	p.connections[c] = true
	return true
}

// SetMode applies to open connections and to new ones.
func (p *Proxy) SetMode(mode ProxyMode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode = mode; mode == Forwarding {
		return
	}
	for c := range p.connections {
		if c.dropped = true; c.server != nil {
			_ = c.server.Close()
		}
		if mode == Refusing {
			ResetConnection(c.client)
		}
	}
}

// Close stops listening, and resets every connection.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.SetMode(Refusing)
}

// ResetConnection closes conn with a TCP RST.
func ResetConnection(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
