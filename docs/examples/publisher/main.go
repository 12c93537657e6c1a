// Publisher is a small application that emits inside its own GORM transaction: an article and its
// webhook are committed together, or not at all.
//
//	DATABASE_URL=postgres://… go run ./docs/examples/publisher "A title"
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

type article struct {
	ID    int64  `json:"instance_id,string"`
	Title string `json:"-" gorm:"unique"`
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: publisher TITLE...")
	}
	db, err := openDatabase(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	eventIDs, err := publish(db, os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("emitted", eventIDs)
}

func openDatabase(databaseURL string) (*gorm.DB, error) {
	db, err := gorm.Open(postgres.Open(databaseURL))
	if err != nil {
		return nil, err
	}
	return db, db.AutoMigrate(&article{})
}

// publish stores all the articles or none. If one title is taken, no webhook is sent for the others.
func publish(db *gorm.DB, titles ...string) (eventIDs []string, err error) {
	err = db.Transaction(func(tx *gorm.DB) error {
		for _, title := range titles {
			published := article{Title: title}
			if err := tx.Create(&published).Error; err != nil {
				return err
			}
			data, err := json.Marshal(published)
			if err != nil {
				return err
			}
			var eventID string
			err = tx.Raw(`SELECT postern.emit(site => 'main', event => 'content.published', data => ?)`, string(data)).Scan(&eventID).Error
			if err != nil {
				return err
			}
			eventIDs = append(eventIDs, eventID)
		}
		return nil
	})
	return eventIDs, err
}
