// baseline URL QUEUE COUNT SINK INDEX: a batch consumer as one would write it in Go. It sends
// 1,000 messages a request, has two requests in flight, and acks each batch, in order, once stored.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	batchSize = 1000
	inFlight  = 2
)

type batch struct {
	body    *bytes.Buffer
	lastTag uint64
	stored  chan struct{}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (b *batch) add(delivery *amqp.Delivery) {
	var document struct {
		ID json.Number `json:"id"`
	}
	check(json.Unmarshal(delivery.Body, &document))
	b.body.WriteString(`{"index":{"_id":"`)
	b.body.WriteString(string(document.ID))
	b.body.WriteString("\"}}\n")
	b.body.Write(delivery.Body)
	b.body.WriteByte('\n')
	b.lastTag = delivery.DeliveryTag
}

func (b *batch) write(url string) {
	response, err := http.Post(url, "application/x-ndjson", bytes.NewReader(b.body.Bytes()))
	check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(err)
	var reply struct {
		Errors bool `json:"errors"`
	}
	check(json.Unmarshal(text, &reply))
	if response.StatusCode != http.StatusOK || reply.Errors {
		log.Fatal("the engine refused a batch")
	}
}

func consume(deliveries <-chan amqp.Delivery, count int, url string, buffers chan *bytes.Buffer, sent chan<- *batch) {
	slots := make(chan struct{}, inFlight)
	for ; count > 0; count -= batchSize {
		next := &batch{body: <-buffers, stored: make(chan struct{})}
		for i := 0; i < batchSize && i < count; i++ {
			delivery := <-deliveries
			next.add(&delivery)
		}
		slots <- struct{}{}
		sent <- next
		go func() {
			next.write(url)
			<-slots
			close(next.stored)
		}()
	}
	close(sent)
}

func main() {
	count, err := strconv.Atoi(os.Args[3])
	check(err)
	connection, err := amqp.Dial(os.Args[1])
	check(err)
	channel, err := connection.Channel()
	check(err)
	check(channel.Qos(batchSize*(inFlight+1), 0, false))
	deliveries, err := channel.Consume(os.Args[2], "", false, false, false, false, nil)
	check(err)
	http.DefaultTransport.(*http.Transport).DisableCompression = true

	buffers := make(chan *bytes.Buffer, inFlight+1)
	for i := 0; i < cap(buffers); i++ {
		buffers <- new(bytes.Buffer)
	}
	sent := make(chan *batch, inFlight+1)
	url := os.Args[4] + "/" + os.Args[5] + "/_bulk?filter_path=errors,items.*.status"
	go consume(deliveries, count, url, buffers, sent)
	for done := range sent {
		<-done.stored
		check(channel.Ack(done.lastTag, true))
		done.body.Reset()
		buffers <- done.body
	}
	check(channel.Close())
	check(connection.Close())
}
